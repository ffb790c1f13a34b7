from tokpipe.tokenizer.normalize import gathered as gather_stretches

__all__ = ["gather_stretches"]
