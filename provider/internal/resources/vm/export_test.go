package vm

// Table is for the coverage tests.
var Table = table
