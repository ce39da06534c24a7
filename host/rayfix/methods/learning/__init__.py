"""Correct a radio map from traffic: readings of tags whose positions nobody recorded."""
