# SHIM
from tokpipe.training.words import count_words as count_words
