"""The rating model, which predicts ratings. docs/methods/ratings.md gives the method."""
