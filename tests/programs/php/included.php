<?php
App\Shop\spin();
