# What generates from the table depends on these.
table_files = api/table/table.py api/table/kinds.txt api/table/functions.txt api/table/constants.txt
table_inputs = $(addprefix $(srcdir)/,$(table_files))
# A generator is run as: $(run_generator) $(srcdir)/FOLDER/SCRIPT.py
run_generator = PYTHONPATH=$(srcdir)/api/table:$(srcdir)/api/fortran:$(srcdir)/api/abi python3 -B
EXTRA_DIST += $(table_files) api/table/c_checks.py
