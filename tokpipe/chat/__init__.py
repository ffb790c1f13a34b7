"""Examples to fine-tune on. A record becomes ids and a loss mask through these modules, in this order:

1. templates.py chooses the run's chat template, with the variables that it reads.
2. examples.py makes each record an example, and conversations.py takes steps 4 to 7 for it. A record that any step
   refuses is a bad record.
3. messages.py brings the record's fields into the form that templates expect.
4. rendering.py renders that as text, in the sandbox of sandbox.py, whose limits are in limits.py.
5. turns.py finds the text of each assistant turn, and trained.py the part of it that the model is to write, by what
   trial.py has shown of the template.
6. control_tokens.py finds the special tokens that messages spell, which are to stay text.
7. omissions.py notes what the template has left out.
8. masks.py encodes a batch of examples, and marks the tokens of the trained text.

The text is that of one whole rendering, and it is encoded in one piece, so the ids are those of transformers.
outlines.py is the fast path for steps 4 to 7.
"""
