/* `ferv doctor --self-test`: measures a known program as run, record and stat do, and judges that.
 */
#pragma once

#include "analysis/self_test/results.h"
#include "capture/permits.h"

/* Fails only if it cannot start or is interrupted. The caller deinits `results` either way. */
struct error *self_test_run(enum sampler_choice sampler,
                            struct self_test_results *results) MUST_CHECK;
