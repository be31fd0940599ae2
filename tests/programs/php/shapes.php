<?php
// Usage: shapes.php MILLISECONDS [SHAPE...]. Spends so much CPU time in each shape of stack.
// A comment that starts with @ names its line for the tests.
namespace App\Shop;

function cpu_ms()
{
    $usage = getrusage();
    return ($usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec']) * 1e3
        + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e3;
}

function spin()
{
    for ($i = 0, $sum = 0; $i < 100000; $i++) $sum = ($sum + $i) & 0xffff; // @spin
    return $sum;
}

trait Pricing
{
    public function price() { return spin(); } // @price
}

class Cart
{
    use Pricing;

    public static function total() { return (new Cart)->price(); } // @total
    public function later() { return function () { return spin(); }; } // @closure
    public function __call($name, $arguments) { return spin(); } // @call
}

class Guard
{
    public function __destruct() { spin(); } // @destruct
}

function inner() { yield spin(); } // @inner
function second() { yield from inner(); // @second
}
function third() { yield from second(); // @third
}
function outer() { yield from third(); // @outer
}
function descend($depth) { return $depth > 1 ? descend($depth - 1) + 1 : spin(); } // @descend
function never($value) { return $value; }
function fail() { throw new \Exception(); }
function compare($left, $right) { return spin(); } // @compare
function in_fiber() { \Fiber::suspend(); array_map('App\Shop\spin', [1]); } // @in_fiber

function method() { Cart::total(); } // @method
function closure() { (new Cart)->later()(); } // @closure_caller
function magic() { (new Cart)->missing(); } // @magic
function anonymous() { (new class { public function run() { spin(); } })->run(); } // @anonymous
function destructor() { new Guard; } // @destructor
function generator() { foreach (inner() as $_); } // @generator
function delegation() { outer()->current(); } // @delegation
function recursion() { descend(900); } // @recursion
function pending() { never(never(spin())); } // @pending
function callback() { $pair = [1, 2]; usort($pair, 'App\Shop\compare'); } // @callback
function included() { include __DIR__ . '/included.php'; } // @included
function evaluated() { eval("\n\\App\\Shop\\spin();"); } // @evaluated
function größe() { spin(); } // @unicode

function caught()
{
    try {
        fail();
    } catch (\Exception $_) {
        spin(); // @caught
    }
}

function fiber()
{
    $fiber = new \Fiber('App\Shop\in_fiber');
    $fiber->start();
    $fiber->resume(); // @fiber
}

function builtin()
{
    static $text;
    $text = $text ?? str_repeat('x', 1 << 19);
    return md5($text); // @builtin
}

function builtin_method()
{
    static $list;
    $list = $list ?? new \SplFixedArray(20000);
    $list->toArray(); // @builtin_method
}

// Outside a namespace, or with the backslash, PHP 8.4 makes no frame for this call.
function frameless()
{
    static $text;
    $text = $text ?? str_repeat('xy', 1 << 17);
    return \str_replace('x', 'ab', $text); // @frameless
}

// Nothing in these loops saves the VM's place.
function arithmetic()
{
    cpu_ms();
    for ($i = 0, $sum = 0; $i < 30000; $i++) $sum = ($sum + $i) & 0xffff; // @quarter
    cpu_ms();
    for ($i = 0, $sum = 0; $i < 90000; $i++) $sum = ($sum + $i) & 0xffff; // @rest
    return $sum;
}

// Nor does this comparison, whose helpers use the VM's register for their own ends.
function comparison()
{
    $long = str_repeat('1', 3000);
    for ($i = 0, $sum = 0; $i < 100; $i++) {
        $short = mt_rand(1, 9) . 'x';
        $sum += $long == $short; // @comparison
    }
    return $sum;
}

foreach (array_slice($argv, 2) as $name) {
    $shape = "App\\Shop\\$name";
    for ($end = cpu_ms() + $argv[1]; cpu_ms() < $end;)
        $shape(); // @main
}
