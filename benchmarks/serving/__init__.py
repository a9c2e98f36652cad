"""The speed and the endurance of `paceline serve`. All traffic stays on loopback."""
