"""One reader for every layout of PDF result book. Its steps, with their modules:

1. Words with positions, from the text layer or by OCR: words, glyphs, upright, scans, two_columns.
2. Panels, each the part of one table on one page: panels, headers, side_by_side.
3. What the book calls each table and each number: vocabulary, titles, headings.
4. Cells, the numbers of one routine. By arithmetic: sums, summed_cells, other_cells, rhythmic.
   By columns, where the book prints too little to add up: plain_cells.
5. Whose they are: text_columns, name_columns, fields, rows, teams, name_cells, blocks, athletes.
6. Panels that continue one another, and what each column of routines is: tables, lanes, column_apparatus.
   Where no word names the apparatus: hints, icons, pictograms.
7. Routines with their apparatus, round and status: routines, settling, disciplines, printed_rows.

`reader` runs them.
"""
