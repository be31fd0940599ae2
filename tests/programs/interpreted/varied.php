<?php
// See varied.py. This has one thread.
namespace Space;

class Shape {
    function größe() {
        return array_map(function () { return self::outer()->current(); }, [1]);
    }

    static function outer() {
        yield from inner();
    }
}

function inner() {
    echo "\n";
    yield eval('return fgets(STDIN);');
}

(new class extends Shape {
    function __call($name, $arguments) {
        return $this->größe();
    }
})->absent();
