<?php
// A page that spends nearly all its time on one line.
class Report
{
    public function checksum($rounds)
    {
        $sum = strlen(php_sapi_name());
        for ($i = 0; $i < $rounds; $i++) $sum = ($sum * 31 + $i) & 0xffffff; // @slow
        return $sum;
    }
}

echo (new Report)->checksum(4000000), "\n";
