"""The runs of the leaderboard, which ship with the package."""
