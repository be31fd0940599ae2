<?php
// See work.py.

function cpu_time() {
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function burn($until) {
    while (cpu_time() < $until)
        for ($i = 0; $i < 20000; $i++); // hot
}

function half($start) {
    burn($start + 0.025); // half
}

function third($start) {
    burn($start + 0.040); // third
}

function fifth($start) {
    burn($start + 0.050); // fifth
}

function split($rounds) {
    $start = cpu_time();
    for ($number = 0; $number < $rounds; $number++) {
        half($start + 0.050 * $number);
        third($start + 0.050 * $number);
        fifth($start + 0.050 * $number);
    }
}

function left($microseconds) {
    return sinh($microseconds);
}

function right($microseconds) {
    return cosh($microseconds);
}

function pairs($milliseconds) {
    $draw = 1;
    for ($end = cpu_time() + $milliseconds / 1000; cpu_time() < $end;) {
        for ($i = 0; $i < 10; $i++) {
            $draw = $draw * 75 % 65537;
            left(20 + $draw % 61);
            right(20 + $draw % 61);
        }
    }
}

function forks($rounds) {
    for ($i = 0; $i < 2; $i++) {
        if (!pcntl_fork()) {
            split($rounds);
            exit;
        }
        echo pcntl_wait($status), "\n";
    }
}

function reuse($count) {
    for ($number = 0; $number < $count; $number++) {
        $path = sprintf('made%04d.php', $number);
        echo hrtime(true), "\n";
        include $path;
    }
}

function small() {
    return tanh(100000);
}

function large() {
    return tanh(300000);
}

function leaks($count) {
    for ($i = 0; $i < $count; $i++) {
        small();
        large();
    }
}

function take($file) {
    flock($file, LOCK_EX);
}

function locks($milliseconds) {
    [$first, $second] = [fopen('the.lock', 'w'), fopen('the.lock', 'w')];
    flock($first, LOCK_EX);
    if (pcntl_fork()) {
        take($second);
    } else {
        usleep(1000 * $milliseconds);
        flock($first, LOCK_UN);
    }
}

if ($argc > 3) {
    echo "\n";
    fgets(STDIN);
}
$argv[1]((int)$argv[2]);
