"""`scipy.special`."""

import numpy as np
from sampling import between, form, given, number, positive, real, row
from scipy import special


def rows(names, *args):
    return [row(getattr(special, name), *args) for name in names.split() if hasattr(special, name)]


_UNIT = between(0.2, 0.8, 3)
_DEGREES = np.arange(3)
_UNSIGNED = np.array([0, 2, 255], np.uint8)
_BYTES = np.array([1, 20, 200], np.uint8)


def forms(names, *args):
    return [form(getattr(special, name), *args) for name in names.split()]


def calling_forms():
    yield from forms("eval_legendre eval_chebyt eval_chebyu", np.arange(-4, 1), real(5))
    yield from forms("eval_legendre eval_chebyu", np.array([-2.5, -0.5, 1.5]), _UNIT)
    yield from forms("jv iv ive eval_chebyt eval_laguerre spherical_jn", _UNSIGNED // 2, _UNIT)
    yield from forms("yv kv kve kn yn expn eval_hermite", _UNSIGNED[:2], positive(2))
    yield from forms("jv polygamma eval_legendre spherical_in hyp0f1 gammainc", [1, 2, 3], _UNIT)
    yield from forms("xlogy xlog1py owens_t betaln pseudo_huber", positive(3), _BYTES)
    yield from forms("boxcox boxcox1p poch", _BYTES, _UNIT)
    yield form(special.spherical_kn, 1.5, positive(3))
    yield form(special.polygamma, n=1, x=positive(3))
    yield form(special.zeta, 2, q=positive(3))
    yield form(special.lambertw, positive(3), 0, 1e-12)
    yield form(special.comb, between(3, 5, 3), [0, 1, 2], repetition=True)
    yield form(special.binom, given([0.0, 1.0, 2.0]), 4)
    yield form(special.poch, given([0.0, -1.0, -5.0]), 3)
    yield form(special.boxcox, np.array([0.0, 2.0]), positive(2))
    yield form(special.voigt_profile, [0.1, 2.0], number(0.7), number(0.4))
    yield form(special.logsumexp, real(3), 0, positive(2, 3))
    yield form(special.logsumexp, real(2, 1), (0, 1), positive(3), True)
    yield form(special.logsumexp, number(0.3), b=positive(3))
    yield from (form(f, real(2, 3, 2), (0, 2)) for f in (special.softmax, special.log_softmax))


ROWS = [
    *calling_forms(),
    *rows("erf erfc erfi erfcx ndtr log_ndtr wofz dawsn expit log_expit softplus", real(3)),
    *rows("expm1 exprel exp2 exp10 cosm1 sindg cosdg tandg wrightomega rgamma", real(3)),
    *rows("j0 j1 i0 i1 i0e i1e airy fresnel softmax log_softmax logsumexp", real(3)),
    *rows("gamma gammaln loggamma psi factorial entr log1p cbrt lambertw", positive(3)),
    *rows("y0 y1 k0 k1 k0e k1e exp1 expi spence sici shichi ellipkm1", positive(3)),
    *rows("erfinv erfcinv ndtri logit ellipk ellipe", _UNIT),
    *rows("ndtri_exp", between(-3, -0.5, 3)),
    *rows("poch beta betaln owens_t xlogy xlog1py rel_entr kl_div", positive(3), positive(3)),
    *rows("huber pseudo_huber boxcox boxcox1p", positive(3), real(3)),
    *rows("inv_boxcox inv_boxcox1p", _UNIT, real(3)),
    *rows("binom comb", between(3, 5, 3), positive(3)),
    *rows("polygamma zeta gammainc gammaincc stdtr chdtr chdtrc expn hyp0f1", 2, positive(3)),
    *rows("gammaincinv gammainccinv", 2.5, _UNIT),
    *rows("betainc betaincc betaincinv betainccinv", 2.5, 1.5, _UNIT),
    *rows("jv yv iv kv ive kve hankel1 hankel2", 1.5, positive(3)),
    *rows("jv yv iv kv ive kve hankel1 hankel2", between(-1, 2, 3), positive(3)),
    *rows("jv kv", between(-1, 2, 3), np.array([0.5 + 1j, 2 - 0.3j, 1j])),
    *rows("gammainc gammaincc chdtr chdtrc", positive(4), between(0.3, 12, 4)),
    *rows("stdtr", between(1, 6, 4), given([-3.0, 0.0, 0.4, 5.0])),
    *rows("gammaincinv gammainccinv stdtrit chdtri", between(1, 3, 3), _UNIT),
    *rows("betainc betaincc betaincinv betainccinv", positive(3), positive(3), _UNIT),
    *rows("fdtr fdtrc fdtri gdtr gdtrc", between(1, 3, 3), between(2, 4, 3), _UNIT),
    *rows("pdtr pdtrc", _DEGREES, positive(3)),
    *rows("bdtr bdtrc nbdtr nbdtrc", _DEGREES, 2, _UNIT),
    *rows("yn kn spherical_jn spherical_yn spherical_in spherical_kn", 2, positive(3)),
    *rows("eval_legendre eval_chebyt eval_chebyu eval_laguerre", 3, real(3)),
    *rows("eval_hermite eval_hermitenorm", 3, real(3)),
    *(
        found.without("python_numbers", "single_precision")
        for found in rows("eval_legendre eval_chebyu eval_hermite expn yn", _DEGREES, _UNIT)
        + rows("spherical_jn spherical_kn", _DEGREES, _UNIT)
    ),
    *rows("eval_gegenbauer eval_genlaguerre hyp1f1 hyperu", 2, 1.5, positive(3)),
    *rows("eval_jacobi hyp2f1", 2, 0.5, 1.5, between(-0.5, 0.5, 3)),
    *rows("multigammaln", between(2, 4, 3), 3),
    *rows("voigt_profile", real(3), positive(3), positive(3)),
    *rows("ellipj", real(3), 0.3),
    # Their slopes need Carlson's R_D, which has no rule.
    *(
        found.without("second_order")
        for found in rows("ellipkinc ellipeinc", between(-5, 5, 4), between(-1, 0.8, 4))
        + rows("elliprf", positive(3), positive(3), positive(3))
    ),
    row(special.lambertw, between(-0.3, -0.1, 3), k=-1).without("complex"),
    row(special.logsumexp, real(2, 3), 0, keepdims=True),
    row(special.logsumexp, real(2, 3), axis=-1, b=positive(3)),
    row(special.logsumexp, real(2, 3), 1, between(-2, -1, 3), return_sign=True).without("complex"),
    *(row(f, real(2, 3), axis=0) for f in (special.softmax, special.log_softmax)),
]
