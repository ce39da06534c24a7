# Makes this repository one that Home Assistant can install the add-on from.
name: rayfix
