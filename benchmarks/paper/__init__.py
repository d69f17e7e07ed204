"""The experiments of Yoo (2020), doi:10.14801/jkiit.2020.18.3.31, on our reconstruction of its estimate."""
