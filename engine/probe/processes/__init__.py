"""For `gradclinic check`: follow training into child processes and tests, and save a trace of each."""
