"""Decoded batches from the C API, which NumPy takes over through DLPack."""

import ctypes
import functools
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np
from support import PREFIX, tar_bytes


class Failure(Exception):
    pass


@functools.cache
def library():
    loaded = ctypes.CDLL(PREFIX / "lib/libwds.so")
    for name in "error_message", "error_kind", "tensor_name", "sample_key":
        getattr(loaded, f"wds_{name}").restype = c_char_p
    for name in "options_new", "batch_tensor_at", "batch_sample", "tensor_to_dlpack_versioned", "loader_next_warning":
        getattr(loaded, f"wds_{name}").restype = type("Handle", (c_void_p,), {})
    return loaded


def call(name, *arguments):
    error = c_void_p()
    if getattr(library(), f"wds_{name}")(*arguments, byref(error)) < 0:
        raise Failure(f"{library().wds_error_kind(error).decode()}: {library().wds_error_message(error).decode()}")


class Exported:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **_):
        capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
        return capsule(library().wds_tensor_to_dlpack_versioned(self.tensor), b"dltensor_versioned", None)


class Loader:
    def __init__(self, source, decode, **settings):
        self.handle, options = c_void_p(), library().wds_options_new()
        for name, value in (settings | {"decode": decode}).items():
            call("options_set", options, name.encode(), str(value).encode())
        call("loader_open", byref(c_char_p(str(source).encode())), c_size_t(1), options, byref(self.handle))
        library().wds_options_free(options)

    def __del__(self):
        library().wds_loader_free(self.handle)

    def __iter__(self):
        return self

    def __next__(self):
        wds, batch, tensors = library(), c_void_p(), {}
        call("loader_next_batch", self.handle, byref(batch))
        if not batch:
            raise StopIteration
        while tensor := wds.wds_batch_tensor_at(batch, c_size_t(len(tensors))):
            tensors[wds.wds_tensor_name(tensor).decode()] = np.from_dlpack(Exported(tensor))
        samples = [wds.wds_batch_sample(batch, c_size_t(n)) for n in range(wds.wds_batch_size(batch))]
        keys = [wds.wds_sample_key(sample).decode() for sample in samples]
        taken = SimpleNamespace(tensors=tensors, keys=keys, padding=wds.wds_batch_padding(batch))
        wds.wds_batch_free(batch)
        return taken

    def counter(self, name):
        value = c_uint64()
        call("loader_counter", self.handle, name.encode(), byref(value))
        return value.value

    def warnings(self):
        while warning := library().wds_loader_next_warning(self.handle):
            yield library().wds_error_message(warning).decode()

    def state(self, step):
        buffer, size = ctypes.create_string_buffer(1000), c_size_t()
        call("loader_state", self.handle, c_uint64(step), buffer, c_size_t(1000), byref(size))
        return buffer.raw[: size.value]

    def resume(self, state):
        call("loader_resume", self.handle, state, c_size_t(len(state)))
        return self


def shard_of(folder, field, payloads):
    return shard_of_samples(folder, [{field: payload} for payload in payloads])


def decoded(folder, field, payloads, column="", **settings):
    """The tensors of one batch that holds these payloads, in a column called x."""
    (batch,) = Loader(shard_of(folder, field, payloads), f"x={field}{column}", batch_size=len(payloads), **settings)
    return batch.tensors


def shard_of_samples(folder, samples):
    """Each sample is a dict of its fields."""
    members = [(f"{n:03}.{field}", data) for n, sample in enumerate(samples) for field, data in sample.items()]
    (folder / "one.tar").write_bytes(tar_bytes(members))
    return folder / "one.tar"


def decoded_with_warnings(folder, samples, columns, **settings):
    loader = Loader(shard_of_samples(folder, samples), columns, batch_size=len(samples), **settings)
    (batch,) = loader
    return batch.tensors, list(loader.warnings())
