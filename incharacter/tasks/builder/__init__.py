"""Build Dialogue NLI data from triple-labelled sentences, by the rules of Welleck et al. 2019."""
