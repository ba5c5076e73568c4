"""`bench leaderboard`: the shipped ranking, and a new method's place in it."""
