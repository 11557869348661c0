# The Willibald data of the DDVUG Data Warehouse Automation Challenge, by m2data for the DDVUG (CC BY 4.0):
# https://github.com/ddvug/Willibald-Data. The data itself is not part of this project.
include: [vault/*.yml]

snapshots:
  weekly: {every: week, start: 2022-03-14, end: 2022-03-28}
