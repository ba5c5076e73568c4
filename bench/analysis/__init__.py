"""Turn stored runs into cells and rankings. Every decision about what is shown is made here."""
