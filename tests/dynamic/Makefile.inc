TESTS += tests/launcher/tree.sh
EXTRA_DIST += tests/launcher/tree.sh
