;;; oracle.el --- Ask Org how it reads a tree -*- lexical-binding: t; no-byte-compile: t -*-

;;; Commentary:

;; `oracle-run' takes a JSON file of questions and prints the answers.  A question
;; has a directory, an alist of settings, the name of an `oracle-' function
;; and its argument.  The answer carries the settings as the kernel gets them.

;;; Code:

(setq backtrace-on-error-noninteractive nil org-modules nil org-element-cache-persistent nil)
(require 'org-agent-settings)
(require 'org-agenda)
(require 'org-element)
(require 'org-refile)

(defun oracle--files ()
  (directory-files org-directory t "\\.org\\'"))

(defun oracle--place ()
  (list (file-name-nondirectory buffer-file-name) (line-number-at-pos)))

(defun oracle--place-of (marker)
  (org-with-point-at marker (oracle--place)))

(defun oracle--each-heading (function)
  "Collect FUNCTION's value for each headline element, with point on it."
  (mapcan (lambda (file)
            (with-current-buffer (find-file-noselect file t)
              ;; What Org parsed while it looked for #+STARTUP is stale.
              (org-element-cache-reset)
              (org-element-map (org-element-parse-buffer 'headline) 'headline
                (lambda (heading)
                  (goto-char (org-element-property :begin heading))
                  (append (list :place (oracle--place)) (funcall function heading))))))
          (oracle--files)))

(defun oracle-outline (keys)
  (oracle--each-heading
   (lambda (heading)
     (cl-flet ((field (key) (org-element-property key heading))
               (stamp (key) (org-element-property :raw-value (org-element-property key heading))))
       (list :level (field :level)
             :todo (field :todo-keyword)
             :done (eq (field :todo-type) 'done)
             :priority (and (field :priority) (string (field :priority)))
             :commented (and (field :commentedp) t)
             :title (field :raw-value)
             :tags (remove "" (org-get-tags nil t))
             :all_tags (reverse (seq-uniq (reverse (remove "" (org-get-tags)))))
             :planning (vector (stamp :scheduled) (stamp :deadline) (stamp :closed))
             :own (vconcat (mapcar (lambda (key) (org-entry-get nil key nil t)) keys))
             :get (vconcat (mapcar (lambda (key) (org-entry-get nil key 'selective)) keys)))))))

(defun oracle-details (_)
  (oracle--each-heading
   (lambda (_heading)
     (save-restriction
       (narrow-to-region (point) (org-entry-end-position))
       (let ((tree (org-element-parse-buffer)))
         (cl-flet ((all (type function) (org-element-map tree type function)))
           (list :links (all 'link (lambda (link)
                                     (vector (org-element-property :type link)
                                             (org-element-property :path link)
                                             (org-element-property :search-option link))))
                 :timestamps (all 'timestamp (apply-partially #'org-element-property :raw-value))
                 :clocks (all 'clock (lambda (clock)
                                       (or (org-element-property :duration clock) "0:00")))
                 :checkboxes (all 'item (lambda (item)
                                          (alist-get (org-element-property :checkbox item)
                                                     '((on . "X") (off . " ") (trans . "-"))))))))))))

(defun oracle-match (queries)
  (vconcat (mapcar (lambda (query)
                     (vconcat (mapcan (lambda (file)
                                        (with-current-buffer (find-file-noselect file t)
                                          (org-map-entries #'oracle--place query 'file)))
                                      (oracle--files))))
                   queries)))

(defun oracle-refile (_)
  (mapcar (lambda (target)
            (with-current-buffer (find-file-noselect (nth 1 target))
              (goto-char (nth 3 target))
              (oracle--place)))
          (org-refile-get-targets)))

(defun oracle--agenda-items ()
  (let (items)
    (goto-char (point-min))
    (while (not (eobp))
      (when-let* ((marker (org-get-at-bol 'org-hd-marker)))
        (push (vconcat (oracle--place-of marker)
                       (mapcar #'org-get-at-bol '(type time-of-day extra)))
              items))
      (forward-line))
    (vconcat items)))

(defun oracle-agenda (days)
  "Return the agenda of each of DAYS, given as offsets from today."
  (vconcat (mapcar (lambda (offset)
                     (org-agenda-list nil (+ (org-today) offset) 1)
                     (with-current-buffer org-agenda-buffer-name (oracle--agenda-items)))
                   days)))

(defun oracle-text (_)
  (mapcar (lambda (file)
            (with-temp-buffer
              (insert-file-contents file)
              (list (file-name-nondirectory file) (org-agent-digest) (buffer-string))))
          (oracle--files)))

(defun oracle-regexp (pairs)
  (with-syntax-table org-mode-syntax-table
    (vconcat (mapcar (pcase-lambda (`(,regexp ,text))
                       (and (string-match regexp text) (match-string 0 text)))
                     pairs))))

(defun oracle--answer (question)
  (let ((org-directory (plist-get question :directory))
        (settings (read (plist-get question :settings))))
    (dolist (feature (alist-get 'require settings)) (require feature))
    (setq settings (cons (cons 'org-agenda-files (list org-directory))
                         (assq-delete-all 'require settings)))
    (cl-progv (mapcar #'car settings) (mapcar #'cdr settings)
      (prog1 (list :settings (org-agent-settings)
                   :answer (funcall (intern (concat "oracle-" (plist-get question :ask)))
                                    (plist-get question :argument)))
        (mapc #'kill-buffer (seq-filter #'buffer-file-name (buffer-list)))))))

(defun oracle-run ()
  (set-locale-environment "en_US.UTF-8")
  (let* ((inhibit-message t)
         (enable-local-variables nil)
         (org-inhibit-startup t)
         (gc-cons-threshold (* 64 1024 1024))
         (questions (with-temp-buffer
                      (insert-file-contents (pop command-line-args-left))
                      (org-agent-decode (buffer-string)))))
    (princ (org-agent-encode (mapcar #'oracle--answer questions)))))

;;; oracle.el ends here
