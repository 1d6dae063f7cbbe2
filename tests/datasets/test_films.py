"""The film table, fetched from a server on this machine and never from its real home."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import legendre as lg
from legendre.datasets import _films

TABLE = b'Film,Year,MPAA_Rating,IMDB_Rating\n"Yes, $5",1999,,7.5\nNo,2001,R,6.0\n'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.status:  # Without one, hang up as a dead connection does.
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(self.server.content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.content = [], 200, TABLE
        monkeypatch.setattr(_films, "_FOLDER", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("LEGENDRE_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(_films, "_SHA256", hashlib.sha256(TABLE).hexdigest())


def test_the_published_file_has_the_checksum_and_reads_as_any_csv_does(server, shared):
    file = shared / "lecture" / _films._NAME
    server.content = file.read_bytes()
    films = lg.datasets.movie_body_count()
    assert {len(column) for column in films.values()} == {421}
    formula = "IMDB_Rating ~ Year + Body_Count + Length_Minutes + MPAA_Rating"
    fit = lg.fit(formula, films)
    assert fit.dropped == {"missing": 95}
    assert fit.params == lg.fit(formula, file).params


def test_it_is_downloaded_once(server, small):
    first = lg.datasets.movie_body_count()
    assert {name: column.tolist() for name, column in first.items()} == {
        "Film": ["Yes, $5", "No"],
        "Year": [1999, 2001],
        "MPAA_Rating": [None, "R"],
        "IMDB_Rating": [7.5, 6.0],
    }
    for download in True, False:
        assert list(lg.datasets.movie_body_count(download=download)) == list(first)
    assert server.requests == [f"/{_films._NAME}"]


def test_a_damaged_cache_is_replaced(server, small, tmp_path):
    lg.datasets.movie_body_count()
    (tmp_path / "cache" / _films._NAME).write_bytes(TABLE[:-3])
    assert lg.datasets.movie_body_count()["IMDB_Rating"].tolist() == [7.5, 6.0]
    assert len(server.requests) == 2


@pytest.mark.parametrize(("status", "content"), [(None, b""), (404, b""), (200, b"Sign in")])
def test_a_failure_says_what_to_do_and_leaves_nothing(server, small, tmp_path, status, content):
    server.status, server.content = status, content
    with pytest.raises(lg.errors.FileError, match=r"offline, fetch http://127.* and save it as"):
        lg.datasets.movie_body_count()
    assert not list((tmp_path / "cache").iterdir())


def test_no_request_is_made_for_a_copy_or_when_forbidden(server, small, tmp_path):
    copy = tmp_path / "copy.csv"
    copy.write_bytes(TABLE)
    assert lg.datasets.movie_body_count(copy)["Year"].tolist() == [1999, 2001]
    copy.write_bytes(TABLE.replace(b"7.5", b"9.5"))
    with pytest.raises(lg.errors.DataError, match="checksum"):
        lg.datasets.movie_body_count(copy)
    with pytest.raises(FileNotFoundError, match="save it as"):
        lg.datasets.movie_body_count(download=False)
    assert server.requests == []
