name: A made-up lab
url: https://example.com/lab
licence: CC0-1.0
attribution: Made up for the tests
