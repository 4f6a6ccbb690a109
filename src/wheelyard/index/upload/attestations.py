"""PEP 740: Sigstore signs for each file that this CI job published it. Importing this needs the `attest` extra."""

from __future__ import annotations

from collections.abc import Sequence

from pypi_attestations import Attestation, Distribution
from sigstore.models import ClientTrustConfig
from sigstore.oidc import IdentityToken, detect_credential
from sigstore.sign import SigningContext
from twine.package import PackageFile

from wheelyard.errors import CheckFailedError

# A certificate lasts ten minutes, and each file takes a few requests.
FILES_PER_CERTIFICATE = 25


def attest_packages(packages: Sequence[PackageFile]) -> None:
    """Each gets its attestation, which twine sends with it. Sigstore's log of them is public."""
    try:
        trust = ClientTrustConfig.production()
        # As `pypi-attestations sign` does: PEP 740 has no room for the second version's timestamps.
        trust.force_tlog_version = 1
        context = SigningContext.from_trust_config(trust)
        for start in range(0, len(packages), FILES_PER_CERTIFICATE):
            if not (identity := detect_credential()):
                raise CheckFailedError("Nothing was published: this is no CI job with an identity to sign with.")
            with context.signer(IdentityToken(identity), cache=True) as signer:
                for package in packages[start : start + FILES_PER_CERTIFICATE]:
                    subject = Distribution(name=package.basefilename, digest=package.sha2_digest or "")
                    package.attestations = [Attestation.sign(signer, subject).model_dump(mode="json")]
    except CheckFailedError:
        raise
    # The clients of Sigstore's services have errors of their own, with no common class.
    except Exception as error:
        raise CheckFailedError(
            f"Nothing was published: signing with Sigstore failed. {type(error).__name__}: {error}",
            "Run it again later, or leave out --attest.",
        ) from error
