# Laid out as in the source, so that the links between them hold.
manualdir = $(docdir)/docs
doc_DATA = README.md
manual_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg $(srcdir)/docs/*.csv)
EXTRA_DIST += $(manual_DATA)
