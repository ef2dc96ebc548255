#!/bin/sh
# replica.sh DIRECTORY NAME: a service that takes a moment to start, and logs when it is up and down.
# While DIRECTORY/NAME.slow exists, it does not finish starting.
own=$1/$2
trap 'rm -f "$own.up"; echo "$2 down" >>"$1/log"; kill $!; exit' TERM

sleep 0.2
while [ -e "$own.slow" ]; do
    touch "$own.waiting"
    sleep 0.1
done
echo "$2 up" >>"$1/log"
touch "$own.up"
sleep 600 &
wait
