"""Speed and memory beside peers. Each module with a `run` function is one benchmark."""
