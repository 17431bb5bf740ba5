"""The policy that decides what may be drawn: takedown notices, licences and reviewed aliases."""
