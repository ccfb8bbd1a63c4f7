"""Files on the Hugging Face hub, through its own client and cache."""

import os
import re
from pathlib import Path

from eigenvox.errors import EigenvoxError

HUB = "hf://"
ADDRESS = re.compile(rf"{HUB}(?P<repo_id>[^/@]+/[^/@]+)(@(?P<revision>[^/]+))?/(?P<filename>.+)")


def local_file(source: str) -> Path:
    """The file that a path or hf://OWNER/REPO[@REVISION]/FILE names. One that is in the cache needs no connection."""
    if not source.startswith(HUB):
        return Path(source)
    if not (address := ADDRESS.fullmatch(source)):
        raise EigenvoxError(f"{source} must have the form {HUB}OWNER/REPO[@REVISION]/FILE")
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The client reads this as it is imported.
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    except ImportError:
        raise missing_package("huggingface_hub") from None
    repository, file, revision = address.group("repo_id", "filename", "revision")
    try:
        cached = try_to_load_from_cache(repository, file, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise EigenvoxError(
            f"cannot download {source}: {reason}\n"
            "Check the address and the connection, or set HF_ENDPOINT to a mirror. "
            f"Or fetch https://huggingface.co/{repository}/resolve/{revision or 'main'}/{file} on another machine, "
            "and give that file as the network."
        ) from None


def missing_package(name: str) -> EigenvoxError:
    return EigenvoxError(
        f"a network needs the package {name}: run `steps/setup_env.sh network` in a recipe, "
        "or else install eigenvox with its extra, as eigenvox[network]"
    )
