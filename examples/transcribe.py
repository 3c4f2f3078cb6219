"""Transcribes up to 30 seconds of English speech with Whisper.

    pip install transformers
    optimum-cli export onnx --model openai/whisper-tiny FOLDER
    python transcribe.py FOLDER speech.wav

The file is 16-bit mono at 16 kHz.
"""

import os
import sys
import wave
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
from transformers import WhisperProcessor

import minfer

folder = Path(sys.argv[1])
processor = WhisperProcessor.from_pretrained(folder)
with wave.open(sys.argv[2]) as file:
    if (file.getsampwidth(), file.getnchannels(), file.getframerate()) != (2, 1, 16000):
        sys.exit("the file should be 16-bit mono at 16 kHz")
    samples = np.frombuffer(file.readframes(30 * 16000), np.int16) / 32768

features = processor(samples, sampling_rate=16000, return_tensors="np").input_features
encoder = minfer.InferenceSession(folder / "encoder_model.onnx")
[encoded] = encoder.run(["last_hidden_state"], {"input_features": features})

# The first run fills the cross-attention cache, and later ones take the branch that reads it.
decoder = minfer.State(minfer.InferenceSession(folder / "decoder_model_merged.onnx"))
start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
ids = processor.tokenizer.convert_tokens_to_ids(start)
while ids[-1] != processor.tokenizer.eos_token_id and len(ids) < 448:
    feed = {
        "input_ids": np.array([ids[decoder.length :]]),
        "encoder_hidden_states": encoded,
        "use_cache_branch": np.array([decoder.length > 0]),
    }
    [logits] = decoder.run(["logits"], feed)
    ids.append(int(logits[0, -1].argmax()))
print(processor.decode(ids, skip_special_tokens=True).strip())
