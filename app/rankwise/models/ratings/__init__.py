"""The rating model, which predicts ratings. docs/ratings.md gives the method."""
