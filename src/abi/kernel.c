/* SPDX-License-Identifier: MIT */
/* Comparing and parsing Linux versions. */
#include "abi/kernel.h"

#include <stdio.h>

#include "util/text.h"

const struct kernel_change kernel_changes[KERNEL_FEATURE_COUNT] = {
#define SINCE(name, major, minor, description) { { major, minor, KERNEL_NEWEST }, description },
#include "abi/kernel.def"
};

/* Changes that a stable series took ahead of its successors. */
static const struct {
	enum kernel_feature feature;
	struct kernel_version since;
} backports[] = {
	{ KERNEL_WQE_COUNT, { 6, 12, 53 } },
	{ KERNEL_WQE_COUNT, { 6, 17, 3 } },
};

bool kernel_has(struct kernel_version version, enum kernel_feature feature)
{
	struct kernel_version since = kernel_changes[feature].since;

	for (size_t i = 0; i < ARRAY_SIZE(backports); i++)
		if (backports[i].feature == feature && backports[i].since.major == version.major &&
		    backports[i].since.minor == version.minor)
			return version.patch >= backports[i].since.patch;
	return version.major != since.major ? version.major > since.major :
					      version.minor >= since.minor;
}

int kernel_version_parse(const char *text, struct kernel_version *version, struct error *error)
{
	uint32_t parts[3] = { 0, 0, KERNEL_NEWEST };
	const char *end;

	if (text_to_version(text, parts, ARRAY_SIZE(parts), &end) < 2 || !strchr("-+", *end))
		return fail(error, -EINVAL, "'%s' is not a kernel version such as 5.15 or 6.12.40",
			    text);
	*version = (struct kernel_version){ parts[0], parts[1], parts[2] };
	return 0;
}

struct kernel_version_text kernel_version_format(struct kernel_version version)
{
	struct kernel_version_text result;

	snprintf(result.text, sizeof(result.text),
		 version.patch == KERNEL_NEWEST ? "%u.%u" : "%u.%u.%u", version.major,
		 version.minor, version.patch);
	return result;
}
