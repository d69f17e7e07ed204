"""The models, each of which takes arrays and returns arrays. model.py holds one of each."""
