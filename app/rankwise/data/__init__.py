"""What models are fitted on: interactions, the scale of their ratings, and splits of them."""
