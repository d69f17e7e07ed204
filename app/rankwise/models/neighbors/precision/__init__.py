"""What each rank of the reduced space costs."""
