"""Has a language model judge runs: which ones, how it is asked, and where its answers are kept."""
