"""What ranks top-N lists: affinity, relevance, and their tuning on held-out ratings."""
