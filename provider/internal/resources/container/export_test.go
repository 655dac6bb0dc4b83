package container

var Table = table
