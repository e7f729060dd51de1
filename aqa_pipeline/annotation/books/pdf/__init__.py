"""Reading PDF result books. docs/result-books.md explains the steps; `reader` runs them.

1. Words with positions, in any sport: words, pages, scans.
2. Panels, each the part of one table on one page, and what the book calls things: vocabulary, panels, headings.
3. Cells, the numbers of one routine, by the relations of a scoring rule: relations, cells.
4. Whose they are, and on what: text_columns, athletes, routines, icons, apparatus_names.
5. A reader for each kind of table: gymnastics, diving, skating.
"""
