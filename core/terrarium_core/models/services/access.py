"""Where each provider is, and which key may be sent there."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from terrarium_core.addresses import as_address, is_loopback
from terrarium_core.config.secrets import public_urls, variable
from terrarium_core.config.services import Service, checked_url
from terrarium_core.errors import SettingError


@dataclass(frozen=True)
class Vendor:
    """One with no ``domains`` is self-hosted: it may be anywhere, and may need no key."""

    url: str = ""
    key_variables: tuple[str, ...] = ()
    url_variables: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    price_list: str = ""
    """Its name in the price library."""


VENDORS = {
    "openai": Vendor(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL",),
        ("api.openai.com",),
        "openai",
    ),
    "anthropic": Vendor(
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        ("ANTHROPIC_BASE_URL",),
        ("api.anthropic.com",),
        "anthropic",
    ),
    "gemini": Vendor(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        ("GOOGLE_GEMINI_BASE_URL",),
        ("generativelanguage.googleapis.com",),
        "google",
    ),
    "foundry": Vendor(
        "",
        ("AI_FOUNDRY_API_KEY",),
        ("AI_FOUNDRY_PROJECT_ENDPOINT",),
        ("services.ai.azure.com", "openai.azure.com", "cognitiveservices.azure.com"),
        "azure",
    ),
    "together": Vendor(
        "https://api.together.xyz/v1",
        ("TOGETHER_API_KEY",),
        (),
        ("api.together.xyz", "api.together.ai"),
        "together",
    ),
    "fireworks": Vendor(
        "https://api.fireworks.ai/inference/v1",
        ("FIREWORKS_API_KEY",),
        (),
        ("api.fireworks.ai",),
        "fireworks",
    ),
    "grok": Vendor(
        "https://api.x.ai/v1", ("GROK_API_KEY", "XAI_API_KEY"), (), ("api.x.ai",), "x-ai"
    ),
    "vllm": Vendor("http://127.0.0.1:8000/v1", ("VLLM_API_KEY",)),
    "llama_cpp": Vendor("http://127.0.0.1:8080/v1", ("LLAMA_API_KEY",)),
    "ollama": Vendor("http://127.0.0.1:11434/v1"),
    "openai_compatible": Vendor(),
}


@dataclass(frozen=True)
class Access:
    url: str = field(repr=False)
    key: str = field(repr=False)
    official: bool
    """Whether the address is the vendor's own."""

    @property
    def shown_url(self) -> str:
        return public_urls(self.url)


def is_local(url: str) -> bool:
    """As a destination, though not to listen on, 0.0.0.0 is this machine too."""
    host = urlsplit(url).hostname or ""
    return is_loopback(host) or bool((ip := as_address(host)) and ip.is_unspecified)


def find_access(provider: str, service: Service, *, needs_key: bool = True) -> Access:
    """The usual key goes only to the vendor, to loopback, or to an address set beside it."""
    vendor = VENDORS[provider]
    url, url_source = _address(provider, service)
    parts = urlsplit(url)
    official = parts.scheme == "https" and f".{parts.hostname}".endswith(
        tuple(f".{domain}" for domain in vendor.domains)
    )
    if not needs_key:
        return Access(url, "", official)
    key = service.api_key
    if not key and service.api_key_env_var:
        key = _named(provider, "api_key_env_var", service.api_key_env_var)
    if not key:
        usual, source = variable(*vendor.key_variables)
        meant = official or is_local(url) or not vendor.domains or source == url_source
        key = usual if meant else ""
    if not key and vendor.domains and not is_local(url):
        raise SettingError(("provider",), key_advice(provider, official or bool(url_source)))
    if not (key.isascii() and key.isprintable()):
        raise SettingError(("provider",), f"the {provider} key has characters that no key has")
    return Access(url, key, official)


def key_advice(provider: str, official: bool) -> str:
    vendor = VENDORS[provider]
    names = " or ".join(vendor.key_variables)
    if names and (official or not vendor.domains):
        return f"{provider} needs a key: set {names} in the environment or in .env"
    advice = f"name the variable with the key for this address in llm.{provider}.api_key_env_var"
    if not vendor.domains:
        return advice
    return (
        f"{names} is sent only to the vendor's own host; {advice}, "
        "or use the provider openai_compatible if it needs no key"
    )


def _address(provider: str, service: Service) -> tuple[str, object]:
    """The address, and the set of variables that it came from, if it is the vendor's usual one."""
    vendor = VENDORS[provider]
    if service.base_url:
        return service.base_url, None
    names = vendor.url_variables
    url, source = variable(*names)
    if service.base_url_env_var and service.base_url_env_var not in names:
        names = (service.base_url_env_var,)
        url, source = _named(provider, "base_url_env_var", service.base_url_env_var), {}
    if not url and not vendor.url:
        where = "".join(f", or set {name}" for name in names)
        raise SettingError(("provider",), f"{provider} needs llm.{provider}.base_url{where}")
    try:
        return checked_url(url or vendor.url), source or None
    except ValueError as error:
        raise SettingError(("provider",), f"{names[0]} {error}") from None


def _named(provider: str, setting: str, name: str) -> str:
    if not (found := variable(name)[0]):
        raise SettingError((provider, setting), f"set {name} in the environment or in .env")
    return found
