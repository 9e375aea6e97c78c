/* The version orders, each as its ecosystem's own tool has it, and what they share. */
#pragma once

#include "policy/packages/ecosystem.h"
#include "policy/scan.h"

extern const VersionOrder SEMVER_ORDER, PYPI_ORDER, MAVEN_ORDER, GEM_ORDER, DEB_ORDER, CONDA_ORDER;

/* For the orders that need a bound. A package's own version is shorter. */
enum { LONGEST_VERSION = 256 };

View deb_without_epoch(View version);
View deb_without_revision(View version);

/* With three numbers and no leading zeros, which SEMVER_ORDER does not insist on. */
bool is_full_semver(View version);

/* Takes the likes of "1.2.3" from the front of `rest`. */
View take_dotted_numbers(View *rest);

/* Of digits, however many. None count as 0. */
int compare_numbers(View a, View b);
bool is_zero(View digits);

/* Heeds only as many of the version's numbers as are given: 1.2.7 and 1.2rc1 equal "1.2". */
int compare_leading_numbers(View version, View numbers);
