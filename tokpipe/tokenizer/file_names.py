"""The names of the files in a tokenizer's folder."""

TOKENIZER_JSON = "tokenizer.json"
TEKKEN_FILE = "tekken.json"
RANK_FILE = "tokenizer.tiktoken"
SIDECAR_SUFFIX = ".json"  # added to a rank file's name, for the file with its pattern and special tokens
SENTENCEPIECE_FILE = "tokenizer.model"
FAIRSEQ_FILE = "sentencepiece.bpe.model"  # the SentencePiece model of XLM-R, mBART, NLLB and their kin

# The configuration that transformers keeps beside a tokenizer.
CONFIG_FILE = "tokenizer_config.json"
SPECIAL_TOKENS_FILE = "special_tokens_map.json"
ADDED_TOKENS_FILE = "added_tokens.json"
CHAT_TEMPLATE_FILE = "chat_template.jinja"
CHAT_TEMPLATES_FOLDER = "additional_chat_templates"
CONFIG_FILES = (CONFIG_FILE, SPECIAL_TOKENS_FILE, ADDED_TOKENS_FILE, CHAT_TEMPLATE_FILE)

# The names that the tokenizer itself may have. Of several in one folder, the first is loaded.
MAIN_FILES = (TOKENIZER_JSON, TEKKEN_FILE, RANK_FILE, SENTENCEPIECE_FILE, "spiece.model", FAIRSEQ_FILE)

# Every name that tokpipe saves a tokenizer under.
SAVED_FILES = (CONFIG_FILE, TOKENIZER_JSON, TEKKEN_FILE, RANK_FILE, SENTENCEPIECE_FILE, RANK_FILE + SIDECAR_SUFFIX)
