"""Human evaluation: a study's design, its store, and its analysis."""
