"""Say what a file is, once it has turned out not to be an ONNX model."""

HEAD_BYTES = 64


def why_not_onnx(head: bytes, has_graph: bool = False) -> str:
    """The end of a sentence that starts with the file's name."""
    if has_graph:
        return (
            "names no opset: it is cut off, or was saved without one. Download or export it again."
        )
    if cause := other_format(head):
        return cause
    # Every writer starts with the IR version, which is field 1.
    if head.startswith(b"\x08"):
        return "is cut off or damaged. Download or export it again."
    return "is not an ONNX model. Give a .onnx file, or a text format such as .onnxtxt."


def other_format(head: bytes) -> str | None:
    """As `why_not_onnx`, where the first bytes alone show that the file is something else."""
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        return "is empty. Download or export it again."
    if text.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the model. Run `git lfs pull`."
    if text.startswith((b"<!doctype", b"<html")):
        return "is an HTML page, not the model. Download the raw file, not the page about it."
    if head[4:8] == b"ORTM":
        return "is in ORT's own .ort format. Open the .onnx file that it was made from."
    if head.startswith((b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return (
            "is a PyTorch checkpoint or a zip archive, not an ONNX model. "
            "Export it with torch.onnx.export, or unpack it."
        )
    if head.startswith(b"\x1f\x8b"):
        return "is compressed with gzip. Unpack it first."
    if head.startswith(b"GGUF") or head[6:10] == b'\0\0{"':
        return "holds only weights (GGUF or safetensors). Export the model to ONNX."
    if head[4:8] == b"TFL3" or head.startswith(b"\x89HDF"):
        return "is a TensorFlow Lite or Keras model. Convert it to ONNX with tf2onnx."
    return None
