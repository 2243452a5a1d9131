"""Serves all-MiniLM-L6-v2 on loopback as an OpenAI-compatible embeddings endpoint, and prints its port."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

MODEL = "Xenova/all-MiniLM-L6-v2"

# These are in the benchmark's own environment, which the type checker does not see.
numpy, runtime, hub, tokenizers = map(import_module, ["numpy", "onnxruntime", "huggingface_hub", "tokenizers"])

tokenizer = tokenizers.Tokenizer.from_file(hub.hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(256)
options = runtime.SessionOptions()
options.intra_op_num_threads = 1
model = runtime.InferenceSession(hub.hf_hub_download(MODEL, "onnx/model.onnx"), options)


def embed(text: str) -> list[float]:
    ids = numpy.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
    return list(model.run(None, inputs)[0][0].mean(0).tolist())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        body = json.dumps({"data": [{"index": at, "embedding": embed(text)} for at, text in enumerate(texts)]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
