// The baseline for the size of app.cpp.
int main() {
}
