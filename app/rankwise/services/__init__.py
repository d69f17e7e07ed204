"""The use cases that HTTP and the command line share, each with the schemas of its input and its answer.

A service takes a `Call`, the ids that it is about, and a `query` or a `body`. A plain one may block, and is
run in a thread. An async one is on a busy path, and says itself what needs a thread.
"""
