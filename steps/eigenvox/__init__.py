"""Speaker verification with i-vectors and joint factor analysis."""
