# A name and its value as text.

string key
string value
