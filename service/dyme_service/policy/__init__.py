"""What is in force, who may change it, and the proof of each change. `desk.py` is the way in."""
