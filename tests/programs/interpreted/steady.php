<?php
// See steady.py.

function step($value) {
    return ($value * 31 + 7) % 1000003;
}

function descend($depth, $count) {
    if ($depth)
        return descend($depth - 1, $count);
    for ($value = 1, $i = 0; $i < $count; $i++)
        $value = step($value);
    return $value;
}

while ($line = fgets(STDIN))
    echo descend(20, (int)$line), "\n";
