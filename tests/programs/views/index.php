<?php
require __DIR__ . '/vendor/database.php';

function slow_query($mode)
{
    return Database::query($mode); // @query
}

echo slow_query($_GET['mode']);
