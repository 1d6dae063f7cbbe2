"""The least-squares problem that every solver is given, and the linear algebra of its moments."""
