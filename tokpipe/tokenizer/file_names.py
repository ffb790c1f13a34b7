"""The names of the files in a tokenizer's folder."""

TOKENIZER_JSON = "tokenizer.json"
TEKKEN_FILE = "tekken.json"
RANK_FILE = "tokenizer.tiktoken"
SIDECAR_SUFFIX = ".json"  # added to a rank file's name, for the file with its pattern and special tokens
SENTENCEPIECE_FILE = "tokenizer.model"
FAIRSEQ_FILE = "sentencepiece.bpe.model"  # the SentencePiece model of XLM-R, mBART, NLLB and their kin
KIMI_FILE = "tiktoken.model"  # a rank file
ID_MAP_FILE = "id_map.json"  # beside an extended or a pruned tokenizer

# A bare vocabulary, whose other rules are in the configuration.
BPE_VOCABULARY = "vocab.json"
MERGES_FILE = "merges.txt"
WORDPIECE_VOCABULARY = "vocab.txt"
VOCABULARY_FILES = (BPE_VOCABULARY, WORDPIECE_VOCABULARY)
MODEL_CONFIG_FILE = "config.json"  # the language model's, which may be all that tells the tokenizer's class

# The configuration that transformers keeps beside a tokenizer.
CONFIG_FILE = "tokenizer_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATES_FOLDER = "additional_chat_templates"
CONFIG_FILES = (CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE)

# The names that the tokenizer itself may have. Of several in one folder, the first is loaded.
MAIN_FILES = (TOKENIZER_JSON, TEKKEN_FILE, RANK_FILE, SENTENCEPIECE_FILE, "spiece.model", FAIRSEQ_FILE)
# These count only in a folder that has none of those, and no lone `.tiktoken` file.
OTHER_MAIN_FILES = (KIMI_FILE, *VOCABULARY_FILES)

# Every name that tokpipe saves a tokenizer under.
SAVED_FILES = (CONFIG_FILE, TOKENIZER_JSON, TEKKEN_FILE, RANK_FILE, SENTENCEPIECE_FILE, RANK_FILE + SIDECAR_SUFFIX)
